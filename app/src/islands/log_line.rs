use leptos::prelude::*;
use model::log::{LogLine, Span, Stream, describe_cut};
use model::time::{DAY, HOUR, MINUTE, SECOND};

/// `line.at` is in local time.
pub(super) fn line_view(line: &LogLine, link: &str, focus: Option<i64>) -> impl IntoView + use<> {
    let LogLine { number, at, level, stream, .. } = *line;
    let time =
        format!("{:02}:{:02}:{:02}.{:02}", at % DAY / HOUR, at % HOUR / MINUTE, at % MINUTE / SECOND, at % SECOND / 10);
    let is_numbered = number > 0;
    let marks = [(focus == Some(number), " focus"), (line.continues, " continues"), (!is_numbered, " unfinished")];
    let class = marks
        .iter()
        .filter(|(applies, _)| *applies)
        .fold(format!("log-line {level} {stream}"), |class, (_, mark)| class + mark);
    // The level has a column of its own, so a line that begins with just that word need not repeat it.
    let mut spans = line.spans.clone();
    if let Some(first) = spans.first_mut()
        && let Some(rest) = first.text.strip_prefix(&(level.as_str().to_ascii_uppercase() + " "))
    {
        first.text = rest.to_owned();
    }
    view! {
        {line.cut.map(|cut| view! { <p class="log-cut">{describe_cut(cut)}</p> })}
        <div class=class id=is_numbered.then(|| format!("line-{number}"))>
            <a class="log-time" tabindex="-1" href=is_numbered.then(|| format!("{link}{number}")) title=line.step.clone()>{time}</a>
            <span class="log-level" title=(stream == Stream::Stderr).then_some("Printed to stderr")>{level.as_str()}</span>
            <span class="log-text" data-part=line.step.clone().filter(|step| step.contains(['/', '[']))>{spans.iter().map(span_view).collect_view()}</span>
        </div>
    }
}

fn span_view(span: &Span) -> impl IntoView + use<> {
    let colour = span.colour.map(|colour| format!("ansi-{colour}"));
    let classes: Vec<&str> =
        [colour.as_deref(), span.bold.then_some("bold"), span.found.then_some("found")].into_iter().flatten().collect();
    view! { <span class=(!classes.is_empty()).then(|| classes.join(" "))>{span.text.clone()}</span> }
}
