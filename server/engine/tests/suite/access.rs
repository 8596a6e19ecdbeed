use model::Error;
use model::time::DAY;
use runboard_engine::access::Proof;

use crate::app::{ADMIN_TOKEN, TestApp};

on_both_databases!(
    a_link_works_once_and_expires,
    revoking_a_token_ends_its_sessions,
    a_secret_works_only_in_its_own_place
);

async fn who(app: &TestApp, proof: Proof) -> Option<String> {
    app.engine.authenticate(&proof).await.ok().map(|session| session.who().to_owned())
}

async fn a_link_works_once_and_expires(app: TestApp) {
    let link = app.engine.new_sign_in_link().await.unwrap();
    let sessions = futures_util::future::join_all((0..5).map(|_| app.engine.sign_in(&link))).await;
    let [session] = &sessions.into_iter().flatten().collect::<Vec<_>>()[..] else { panic!("one use must win") };
    assert_eq!(who(&app, Proof::Cookie(session.clone())).await.as_deref(), Some("admin"));

    let late = app.engine.new_sign_in_link().await.unwrap();
    app.set_time(app.engine.now() + 31 * DAY);
    assert_eq!(app.engine.sign_in(&late).await, Err(Error::Unauthenticated));
    assert_eq!(who(&app, Proof::Cookie(session.clone())).await, None);
}

async fn revoking_a_token_ends_its_sessions(app: TestApp) {
    let token = app.engine.create_token(String::from("deploy").into()).await.unwrap();
    assert!(matches!(app.engine.create_token(String::from("deploy").into()).await, Err(Error::Conflict(_))));
    let session = app.engine.sign_in(&token).await.unwrap();
    assert_eq!(who(&app, Proof::Cookie(session.clone())).await.as_deref(), Some("deploy"));
    app.engine.revoke_token("deploy").await.unwrap();
    assert_eq!((who(&app, Proof::Bearer(token)).await, who(&app, Proof::Cookie(session)).await), (None, None));
}

async fn a_secret_works_only_in_its_own_place(app: TestApp) {
    let link = app.engine.new_sign_in_link().await.unwrap();
    assert_eq!(who(&app, Proof::Bearer(ADMIN_TOKEN.into())).await.as_deref(), Some("admin"));
    for proof in [
        Proof::Bearer(link.clone()),
        Proof::Cookie(link),
        Proof::Cookie(ADMIN_TOKEN.into()),
        Proof::Bearer(String::new()),
    ] {
        assert_eq!(who(&app, proof).await, None);
    }
}
