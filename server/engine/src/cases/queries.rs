use async_trait::async_trait;
use model::Result;
use model::areas::Queries;
use model::query::Answer;
use store::query::Context;

use crate::Session;
use crate::calendar::Zone;

#[async_trait]
impl Queries for Session {
    async fn query(&self, text: &str) -> Result<Answer> {
        let context = Context { now: self.now(), utc: &Zone::UTC, organization: &self.engine.0.organization };
        store::query::run(&self.engine.0.db, text, &context).await
    }
}
