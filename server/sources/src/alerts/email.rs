//! Email, through an SMTP server.

use async_trait::async_trait;
use lettre::address::Envelope;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, MessageBuilder};
use lettre::transport::smtp::{AsyncSmtpTransportBuilder, Error as SmtpError};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use model::Timestamp;
use model::alert::{ChannelKind, Field, Message, Settings};
use reqwest::Url;

use super::{PATIENCE, Refusal, Service, setting};
use crate::text;

pub(super) struct Email;

#[async_trait]
impl Service for Email {
    fn kind(&self) -> ChannelKind {
        let fields = &[
            Field {
                key: "server",
                label: "SMTP server",
                example: "smtp://user:password@mail.example.com:587",
                is_secret: true,
            },
            Field { key: "from", label: "From", example: "runboard@example.com", is_secret: false },
            Field { key: "to", label: "To, separated by commas", example: "on-call@example.com", is_secret: false },
        ];
        ChannelKind { key: "email", label: "Email", fields }
    }

    fn check(&self, settings: &mut Settings) -> Result<(), String> {
        transport(settings).and(addressed(settings)).map(drop)
    }

    async fn send(&self, settings: &Settings, message: &Message, _: Timestamp) -> Result<(), Refusal> {
        let automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        let mail =
            addressed(settings).map_err(Refusal::passing)?.subject(message.subject()).header(ContentType::TEXT_PLAIN);
        let mail = mail
            .message_id(Some(format!("<{}@runboard>", message.id)))
            .date(message.at.to_utc().into())
            .raw_header(automatic);
        let mail = mail
            .body(format!("{}\n\n{}\n", message.body(), message.link))
            .map_err(|error| Refusal::passing(error.to_string()))?;
        let transport = transport(settings).map_err(Refusal::passing)?.build::<Tokio1Executor>();
        match tokio::time::timeout(PATIENCE, send_to_those_accepted(&transport, mail)).await {
            Ok(Ok(refused)) if refused.is_empty() => Ok(()),
            Ok(Ok(refused)) => {
                let names = Vec::from_iter(refused.iter().map(|(name, _)| name.as_str())).join(", ");
                Err(Refusal {
                    is_final: refused.iter().all(|(_, error)| error.is_permanent()),
                    ..Refusal::passing(format!("It went to all but {names}, which the mail server refused."))
                })
            }
            // Even a 5xx is tried again: it is mostly a password or an address, which someone can mend.
            Ok(Err(error)) if error.status().is_some() => {
                Err(Refusal::passing(format!("The mail server refused it: {error}")))
            }
            Ok(Err(error)) => {
                Err(Refusal::passing(format!("The mail server is out of reach: {}", text::cause(&error))))
            }
            Err(_) => Err(Refusal::passing("The mail server did not answer within 20 seconds.")),
        }
    }
}

/// Gives the recipients that were refused. One whose mailbox is gone or full must not keep the mail from the rest.
async fn send_to_those_accepted(
    transport: &AsyncSmtpTransport<Tokio1Executor>,
    mail: lettre::Message,
) -> Result<Vec<(String, SmtpError)>, SmtpError> {
    let (all, text, mut refused) = (mail.envelope(), mail.formatted(), Vec::new());
    let error = match transport.send_raw(all, &text).await {
        Err(error) if error.status().is_some() && all.to().len() > 1 => error,
        sent => return sent.map(|_| refused),
    };
    for recipient in all.to() {
        let envelope = Envelope::new(all.from().cloned(), vec![recipient.clone()]).expect("it has a recipient");
        refused.extend(transport.send_raw(&envelope, &text).await.err().map(|error| (recipient.to_string(), error)));
    }
    if refused.len() == all.to().len() { Err(error) } else { Ok(refused) }
}

/// STARTTLS is required unless the server is on this machine, or the address says `?tls=none`.
fn transport(settings: &Settings) -> Result<AsyncSmtpTransportBuilder, String> {
    let expected = "server: expected an address such as smtp://user:password@host:587, or smtps:// for port 465";
    let text = setting(settings, "server");
    let mut url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("smtp://{text}") })
        .map_err(|_| expected)?;
    let is_local = crate::http::is_loopback(&url);
    match url.query() {
        Some("tls=none") => url.set_query(None),
        None if url.scheme() == "smtp" && !is_local => url.set_query(Some("tls=required")),
        _ => {}
    }
    AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| expected.into())
}

fn addressed(settings: &Settings) -> Result<MessageBuilder, String> {
    let wrong = |key: &str| format!("{key}: expected an email address, such as on-call@example.com");
    let from: Mailbox = setting(settings, "from").parse().map_err(|_| wrong("from"))?;
    let to = setting(settings, "to").replace(';', ",");
    let to: lettre::message::Mailboxes = to.trim_end_matches([',', ' ']).parse().map_err(|_| wrong("to"))?;
    to.iter().next().ok_or_else(|| wrong("to"))?;
    Ok(to.into_iter().fold(lettre::Message::builder().from(from), MessageBuilder::to))
}
