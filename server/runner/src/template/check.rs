//! Says what is wrong with a template, before any run needs it.

use std::collections::HashSet;

use model::plan::JsonTemplate;

use super::scope::FIELDS;
use super::{STRICT, describe, sole_expression};

/// What exists at one place in a job file.
#[derive(Clone, Default)]
pub struct Names {
    /// `None` where a secret must not go, because the value is stored.
    pub secrets: Option<Vec<String>>,
    /// The steps whose outputs can be read here.
    pub steps: Vec<String>,
    pub in_loop: bool,
}

impl Names {
    pub fn check_template(&self, template: &str) -> Result<(), String> {
        self.check_all(STRICT.template_from_str(template).map_err(describe)?.undeclared_variables(true))
    }

    pub fn check_expression(&self, expression: &str) -> Result<(), String> {
        let hint = if expression.contains("&&") || expression.contains("||") { "; write and, or and not" } else { "" };
        let compiled = STRICT.compile_expression(expression).map_err(|error| describe(error) + hint)?;
        self.check_all(compiled.undeclared_variables(true))
    }

    pub fn check_json(&self, template: &JsonTemplate) -> Result<(), String> {
        match template {
            JsonTemplate::String(text) => {
                sole_expression(text).map_or_else(|| self.check_template(text), |inner| self.check_expression(inner))
            }
            JsonTemplate::Array(items) => items.iter().try_for_each(|item| self.check_json(item)),
            JsonTemplate::Object(fields) => fields.values().try_for_each(|value| self.check_json(value)),
            _ => Ok(()),
        }
    }

    fn check_all(&self, used: HashSet<String>) -> Result<(), String> {
        let mut used = Vec::from_iter(used);
        // A step's name with a dash reads as a subtraction, whose second half would hide the cause.
        used.sort_by_key(|path| (!path.starts_with("steps."), path.clone()));
        used.iter().try_for_each(|path| self.check_path(path))
    }

    fn check_path(&self, path: &str) -> Result<(), String> {
        let mut parts = path.split('.');
        let (name, field) = (parts.next().unwrap_or_default(), parts.next());
        let lacks = |known: &[String]| field.filter(|field| !known.iter().any(|known| known == field));
        Err(match (name, &self.secrets, FIELDS.iter().find(|(found, _)| *found == name)) {
            ("steps", ..) if let Some(step) = lacks(&self.steps) => {
                match self.steps.iter().find(|known| known.starts_with(&format!("{step}-"))) {
                    Some(dashed) => format!("write steps['{dashed}'] for a name with a dash"),
                    None => format!("no step named \"{step}\" comes before this one"),
                }
            }
            ("secrets", None, _) => "a secret cannot be used here, because the value is stored".into(),
            ("secrets", Some(known), _) if let Some(secret) = lacks(known) => {
                format!("the job has no secret {secret}; name it with secrets = [\"{secret}\"]")
            }
            ("item" | "index", ..) if !self.in_loop => format!("{name} exists only within for_each"),
            (.., Some((_, fields))) if field.is_some_and(|field| !fields.contains(&field)) => {
                format!("{name} has only {}", fields.join(", "))
            }
            ("input" | "steps" | "secrets" | "item" | "index", ..) | (.., Some(_)) => return Ok(()),
            _ if STRICT.globals().any(|(global, _)| global == name) => return Ok(()),
            _ => format!(
                "\"{name}\" is unknown; a template can use input, steps, item, index, window, shard, run and secrets"
            ),
        })
    }
}
