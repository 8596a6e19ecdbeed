use std::sync::Arc;

use model::agent::{AgentName, AgentState, Call, Dispatcher, StopReason};
use model::areas::{Jobs, Monitor};
use model::cluster::{ClusterAction, ClusterState};
use model::job::JobStatus;
use model::queue::Wait;
use model::report::RunUpdate;
use model::{Error, Outcome};
use runboard_engine::access::Proof;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_cluster_runs_while_it_has_a_live_agent,
    a_stopped_cluster_ends_its_runs_and_catches_up_later,
    a_draining_cluster_or_agent_takes_only_what_its_runs_wait_for,
    shards_spread_across_agents,
    a_clusters_token_reaches_only_its_agents_runs,
);

const CALLER: &str = "[[step]]\nname = 'work'\ncall = 'job'";

async fn standing(app: &TestApp) -> (ClusterState, JobStatus) {
    (app.admin.clusters().await.unwrap().pop().unwrap().state, app.admin.job_named("job").await.unwrap().status())
}

async fn a_cluster_runs_while_it_has_a_live_agent(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (without, with) =
        ((ClusterState::NoAgent, JobStatus::ClusterStopped), (ClusterState::Running, JobStatus::Running));
    assert_eq!(standing(&app).await, without);
    let (_, _, mut agent) = (app.trigger("job").await, app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    let cluster = app.admin.clusters().await.unwrap().remove(0);
    assert_eq!((cluster.jobs, cluster.running, cluster.queued, standing(&app).await), (1, 1, 1, with));
    assert_eq!((cluster.agents[0].running, cluster.agents[0].slots, cluster.agents[0].load), (1, 64, 1.5));
    app.set_time(at("09:31"));
    assert_eq!(standing(&app).await, without);
    agent.check_in().await;
    assert_eq!(standing(&app).await, with);
    agent.state = AgentState::Gone;
    agent.check_in().await;
    assert_eq!(standing(&app).await, without);
}

async fn a_stopped_cluster_ends_its_runs_and_catches_up_later(app: TestApp) {
    app.define(&[("job", &format!("start_from = 2027-01-08T08:00:00Z\nrun_interval = '1h'{STEP}"))]).await;
    let mut agent = app.agent("a");
    let run = agent.claim().await[0];
    app.admin.act_on_cluster("local", ClusterAction::Stop).await.unwrap();
    app.admin.act_on_cluster("local", ClusterAction::Start).await.unwrap();
    assert_eq!(agent.check_in().await.stop[0].1, StopReason::ClusterStopped { by: "admin".into() });
    app.admin.act_on_cluster("local", ClusterAction::Stop).await.unwrap();
    agent.end(run, Outcome::AgentKilled).await;
    app.tick(at("11:00")).await;
    assert_eq!(
        (agent.claim().await, standing(&app).await),
        (vec![], (ClusterState::Stopped, JobStatus::ClusterStopped))
    );
    let waiting = app.runs().await.pop().unwrap().id;
    assert_eq!(app.wait_of(waiting).await, Some(Wait::ClusterStopped { cluster: "local".into(), by: "admin".into() }));
    app.admin.act_on_cluster("local", ClusterAction::Start).await.unwrap();
    let starts: Vec<_> = agent.work().await.iter().map(|run| run.window.unwrap().start).collect();
    assert_eq!(starts, ["08:00", "09:00", "10:00"].map(at));
    std::assert_matches!(app.admin.act_on_cluster("none", ClusterAction::Stop).await, Err(Error::NotFound(_)));
}

async fn a_draining_cluster_or_agent_takes_only_what_its_runs_wait_for(app: TestApp) {
    app.define(&[("job", &format!("max_running = 9{STEP}")), ("caller", CALLER)]).await;
    for is_whole_cluster in [true, false] {
        let (_, mut agent) = (app.trigger("caller").await, app.agent("a"));
        let caller = agent.claim_one().await.attempt();
        if is_whole_cluster {
            assert_eq!(
                app.admin.act_on_cluster("local", ClusterAction::Drain).await.unwrap().state,
                ClusterState::Draining
            );
        } else {
            agent.state = AgentState::Draining;
        }
        app.trigger("job").await;
        let called = app
            .engine
            .call(Call { caller, step: "work".into(), step_attempt: 1, job: "job".into(), input: None })
            .await
            .unwrap();
        let orders = agent.check_in().await;
        assert_eq!((orders.start.len(), orders.start[0].run.id, orders.stop), (1, called, vec![]));
        for run in [called, caller.run] {
            agent.end(run, Outcome::Success).await;
        }
        assert_eq!(
            standing(&app).await.0,
            if is_whole_cluster { ClusterState::Stopped } else { ClusterState::NoAgent }
        );
        app.admin.act_on_cluster("local", ClusterAction::Start).await.unwrap();
        assert_eq!(app.agent("a").work().await.len(), 1);
    }
}

async fn shards_spread_across_agents(app: TestApp) {
    app.define(&[("job", &format!("parallelism = 6{STEP}"))]).await;
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|name| app.agent(name));
    for agent in [&mut a, &mut b, &mut c] {
        agent.claim().await;
    }
    app.trigger("job").await;
    let counts = [a.claim().await, a.claim().await, a.claim().await, b.claim().await].map(|claimed| claimed.len());
    assert_eq!(counts, [0, 2, 0, 2]);
    // The third does not come for its share.
    app.set_time(at("09:30") + 1000);
    assert_eq!(a.claim().await.len(), 2);
}

async fn a_clusters_token_reaches_only_its_agents_runs(app: TestApp) {
    app.define(&[("job", STEP), ("private", STEP), ("caller", &format!("cluster = 'gpu'\n{CALLER}"))]).await;
    let token = app
        .admin
        .create_token(model::access::Token { cluster: Some("gpu".into()), ..crate::access::token("gpu", "agent") })
        .await
        .unwrap();
    let (mut local, mut far) = (app.agent("a"), app.agent("a"));
    far.name = AgentName { cluster: "gpu".into(), name: "a".into() };
    let as_agent = app.engine.authenticate(&Proof::Bearer(token.clone())).await.unwrap();
    std::assert_matches!(as_agent.jobs().await, Err(Error::Forbidden(_)));
    std::assert_matches!(app.engine.sign_in(&token).await, Err(Error::Forbidden(_)));
    assert!(matches!(app.engine.admit_agent(&token, local.name.clone()).await, Err(Error::Forbidden(_))));

    let remote = app.engine.admit_agent(&token, far.name.clone()).await.unwrap();
    let (_, own) = (app.trigger("private").await, app.trigger("caller").await);
    assert!(remote.check_in(local.next_check_in()).await.is_err());
    let given = remote.check_in(far.next_check_in()).await.unwrap().start;
    assert_eq!((given.len(), given[0].run.id), (1, own));
    let foreign = local.claim_one().await.attempt();
    std::assert_matches!(remote.report(foreign, Arc::new(RunUpdate::default())).await, Err(Error::NotFound(_)));
    std::assert_matches!(remote.called(foreign.run, true).await, Err(Error::NotFound(_)));
    let call = |job: &str| {
        remote.call(Call {
            caller: given[0].attempt(),
            step: "work".into(),
            step_attempt: 1,
            job: job.into(),
            input: None,
        })
    };
    assert_eq!((call("private").await.is_ok(), call("job").await.is_ok()), (false, true));
}
