use async_trait::async_trait;
use model::Result;
use model::areas::Queries;
use model::query::Answer;
use store::query::Context;

use crate::Session;
use crate::access::Deed;
use crate::calendar::Zone;
use model::access::Permission;

#[async_trait]
impl Queries for Session {
    async fn query(&self, text: &str) -> Result<Answer> {
        self.need(Permission::Sql)?;
        let logged = self.begins(Deed::new(Permission::Sql, "sql.query", "").with(text)).await;
        // A query only reads, and so is not held up by a full disk.
        if !self.engine.0.space.is_short() {
            logged?;
        }
        let context = Context { now: self.now(), utc: &Zone::UTC, organization: &self.engine.0.organization };
        store::query::run(&self.engine.0.db, text, &context).await
    }
}
