use model::access::{AuditFilter, Permission, Rights, Token};
use model::action::Action;
use model::areas::{Administration, Jobs};
use model::run::Trigger;
use model::time::{DAY, SECOND};
use model::{Error, Timestamp};
use runboard_engine::Session;
use runboard_engine::access::Proof;

use crate::app::{ADMIN_TOKEN, STEP, TestApp};

on_both_databases!(
    a_link_works_once_and_expires,
    links_give_way_to_the_first_admin,
    a_token_ends_with_its_sessions_when_revoked_or_expired,
    a_secret_works_only_in_its_own_place,
    a_persons_sessions_follow_their_role_and_password,
    guessing_a_password_is_soon_refused,
    someone_from_a_provider_takes_nobodys_name,
    only_what_was_done_is_in_the_audit_log,
);

const PASSWORD: &str = "correct horse";

fn rights(text: &str) -> Rights {
    text.parse().unwrap()
}

pub fn token(name: &str, scope: &str) -> Token {
    Token { name: name.into(), scope: rights(scope), cluster: None, expires_at: None, created_at: Timestamp::MIN }
}

async fn who(app: &TestApp, proof: Proof) -> Option<String> {
    app.engine.authenticate(&proof).await.ok().map(|session| session.who().to_owned())
}

async fn session(app: &TestApp, secret: &str) -> Option<Session> {
    app.engine.authenticate(&Proof::Cookie(secret.into())).await.ok()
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

async fn links_give_way_to_the_first_admin(app: TestApp) {
    let by_link = async || app.engine.sign_in(&app.engine.new_sign_in_link().await.unwrap()).await.unwrap();
    let (early, unused) = (by_link().await, app.engine.new_sign_in_link().await.unwrap());
    let add = async |name| app.admin.save_person(name, Some(rights("admin")), Some(PASSWORD), true).await;
    std::assert_matches!(add("Admin").await, Err(Error::Conflict(_)));
    add("boss").await.unwrap();
    assert_eq!(app.engine.sign_in(&unused).await, Err(Error::Unauthenticated));
    let rescue = by_link().await;
    assert!(session(&app, &early).await.is_some() && session(&app, &rescue).await.is_some());
    app.set_time(app.engine.now() + model::time::HOUR);
    assert!(session(&app, &early).await.is_none() && session(&app, &rescue).await.is_none());
}

async fn a_token_ends_with_its_sessions_when_revoked_or_expired(app: TestApp) {
    let (other, expires_at) = (app.another().await, Some(app.engine.now() + DAY));
    for (name, expires_at) in [("revoked", None), ("expiring", expires_at)] {
        let secret = app.admin.create_token(Token { expires_at, ..token(name, "read") }).await.unwrap();
        std::assert_matches!(
            app.admin.create_token(token(&name.to_uppercase(), "admin")).await,
            Err(Error::Conflict(_))
        );
        let browser = app.engine.sign_in(&secret).await.unwrap();
        assert_eq!(session(&other, &browser).await.unwrap().rights(), rights("read"));
        match expires_at {
            Some(end) => app.set_time(end),
            None => app.admin.revoke_token(name).await.unwrap(),
        }
        assert_eq!(
            (who(&app, Proof::Bearer(secret)).await, who(&app, Proof::Cookie(browser.clone())).await),
            (None, None)
        );
        app.set_time(app.engine.now() + SECOND);
        assert!(session(&other, &browser).await.is_none());
    }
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

async fn a_persons_sessions_follow_their_role_and_password(app: TestApp) {
    assert!(app.admin.save_person("Ada", Some(rights("admin")), Some("short"), true).await.is_err());
    app.admin.save_person(" Ada ", Some(rights("admin")), Some(PASSWORD), true).await.unwrap();
    assert_eq!(app.engine.sign_in_with_password("ada", "Correct horse").await, Err(Error::Unauthenticated));
    let secret = app.engine.sign_in_with_password("ADA", PASSWORD).await.unwrap();
    let ada = session(&app, &secret).await.unwrap();
    assert!(
        ada.remove_person("ada").await.is_err()
            && ada.save_person("ada", Some(rights("viewer")), None, false).await.is_err()
    );

    app.admin.save_person("ada", Some(rights("viewer")), None, false).await.unwrap();
    let ada = session(&app, &secret).await.unwrap();
    assert!(ada.jobs().await.is_ok() && matches!(ada.people().await, Err(Error::Forbidden(_))));
    assert!(ada.change_password("a wrong guess", "battery staple").await.is_err());
    ada.change_password(PASSWORD, "battery staple").await.unwrap();
    assert!(session(&app, &secret).await.is_none());

    let secret = app.engine.sign_in_with_password("ada", "battery staple").await.unwrap();
    app.admin.remove_person("ada").await.unwrap();
    app.admin.save_person("ada", Some(rights("admin")), Some(PASSWORD), true).await.unwrap();
    assert!(session(&app, &secret).await.is_none(), "a new holder of the name is someone else");
}

async fn guessing_a_password_is_soon_refused(app: TestApp) {
    app.admin.save_person("ada", Some(rights("admin")), Some(PASSWORD), true).await.unwrap();
    let guesses =
        futures_util::future::join_all((0..15).map(|_| app.engine.sign_in_with_password("ada", "guess"))).await;
    assert!((1..=5).contains(&guesses.iter().filter(|guess| **guess == Err(Error::TooMany)).count()));
    assert_eq!(app.engine.sign_in_with_password("grace", "guess").await, Err(Error::Unauthenticated));
}

async fn someone_from_a_provider_takes_nobodys_name(app: TestApp) {
    app.admin.save_person("ada", Some(rights("admin")), Some(PASSWORD), true).await.unwrap();
    let first = app.engine.sign_in_externally("issuer 1", "Grace", rights("admin")).await.unwrap();
    for name in ["ada", "grace"] {
        assert!(matches!(
            app.engine.sign_in_externally("issuer 2", name, rights("viewer")).await,
            Err(Error::Conflict(_))
        ));
    }
    assert_eq!(app.engine.sign_in_with_password("grace", "").await, Err(Error::Unauthenticated));
    app.engine.sign_in_externally("issuer 1", "renamed", rights("viewer")).await.unwrap();
    assert!(!session(&app, &first).await.unwrap().rights().has(Permission::Operate));
    assert!(matches!(
        app.engine.sign_in_externally("issuer 1", "grace", Rights::default()).await,
        Err(Error::Forbidden(_))
    ));
    assert!(session(&app, &first).await.is_none());
}

async fn only_what_was_done_is_in_the_audit_log(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let secret = app.engine.command_line_session("root").create_token(token("deploy", "operate")).await.unwrap();
    let deploy = app.engine.authenticate(&Proof::Bearer(secret)).await.unwrap();
    let run = deploy.trigger("job", Trigger::Api).await.unwrap().run.id;
    assert!(deploy.act(Action::Restart, run, Trigger::Api).await.is_err());
    assert!(deploy.delete_job(model::JobId(1)).await.is_err());
    app.set_time(app.engine.now() + DAY);
    deploy.act(Action::Cancel, run, Trigger::Api).await.unwrap();

    let log = async |filter: AuditFilter, limit| {
        let page = app.admin.audit(&filter, limit).await.unwrap();
        (
            Vec::from_iter(page.items.iter().map(|entry| format!("{} {} {}", entry.who, entry.action, entry.subject))),
            page.next,
        )
    };
    let all = ["deploy run.cancel run 1", "deploy job.run job", "root, on the command line token.create deploy"]
        .map(String::from);
    assert_eq!(log(AuditFilter::default(), 2).await, (all[..2].to_vec(), Some("2".into())));
    assert_eq!(log(AuditFilter { before: Some(2), ..Default::default() }, 2).await, (all[2..].to_vec(), None));
    assert_eq!(
        log(AuditFilter { who: Some("DEPLOY".into()), to: Some(app.engine.now()), ..Default::default() }, 9).await.0,
        all[1..2]
    );
}
