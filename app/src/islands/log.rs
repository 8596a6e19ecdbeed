//! The log sidebar's lines: a window on the log that follows its end and pages both ways.

use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use leptos::task::spawn_local;
use model::RunId;
use model::log::{LogFilter, LogLine, LogPage, LogWindow};
use serde::{Deserialize, Serialize};

use super::log_line::line_view;
use super::{Island, LogChanges, explain};

#[cfg(feature = "ssr")]
const PAGE_LINES: usize = 200;
/// Fewer are added at a time, so that drawing them does not make scrolling stutter.
#[cfg(feature = "ssr")]
const ADDED_LINES: usize = 60;
/// The most lines in the document at once. Adding any costs time in proportion to this.
const WINDOW_LINES: usize = 320;
const NEAR_PIXELS: i32 = 40;

#[derive(Serialize, Deserialize)]
pub struct LogView {
    pub run: RunId,
    pub filter: LogFilter,
    pub page: LogPage,
    pub earlier: bool,
    pub later: bool,
    /// The line to open at; otherwise the end.
    pub focus: Option<i64>,
    /// This page's address, to which a line's number is added to link to it.
    pub line_link: String,
    /// The same without the search and the levels, to show a line among its neighbours.
    pub context_link: String,
    pub has_expired: bool,
}

#[server(prefix = "/fn", endpoint = "log", input = Json)]
async fn read_log(run: RunId, filter: LogFilter, window: LogWindow) -> Result<LogPage, ServerFnError> {
    let lines = if window == LogWindow::END { PAGE_LINES } else { ADDED_LINES };
    local_page(&super::viewer()?, run, &filter, window, lines).await.map_err(ServerFnError::new)
}

/// A page whose times are shifted into the viewer's zone, so that the browser needs only arithmetic.
#[cfg(feature = "ssr")]
async fn local_page(
    viewer: &crate::Viewer,
    run: RunId,
    filter: &LogFilter,
    window: LogWindow,
    lines: usize,
) -> model::Result<LogPage> {
    let mut page = viewer.engine.log(run, filter, window, lines).await?;
    for line in page.lines.iter_mut().chain(&mut page.unfinished) {
        line.at = viewer.zone.local(model::Timestamp(line.at)).and_utc().timestamp_millis();
    }
    Ok(page)
}

#[cfg(feature = "ssr")]
impl LogView {
    pub(crate) async fn load(
        viewer: &crate::Viewer,
        run: RunId,
        filter: LogFilter,
        focus: Option<i64>,
        here: crate::links::Link,
        has_expired: bool,
    ) -> model::Result<Self> {
        const LEAD_IN_LINES: usize = 10;
        let (earlier, later, page) = match focus {
            None => {
                let page = local_page(viewer, run, &filter, LogWindow::END, PAGE_LINES).await?;
                (page.more, false, page)
            }
            Some(line) => {
                let lead_in = viewer.engine.log(run, &filter, LogWindow::Before(line), LEAD_IN_LINES).await?;
                let start = lead_in.lines.first().map_or(line, |first| first.number);
                let page =
                    local_page(viewer, run, &filter, LogWindow::After(start.saturating_sub(1)), PAGE_LINES).await?;
                (lead_in.more, page.more, page)
            }
        };
        let [line_link, context_link] =
            [here.clone(), here.without(&["q", "level"])].map(|link| link.with("line", "").to_string());
        Ok(Self { run, filter, page, earlier, later, focus, line_link, context_link, has_expired })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Earlier,
    Later,
    End,
}

#[derive(Clone, Copy)]
struct Window {
    source: StoredValue<(RunId, LogFilter)>,
    scroller: NodeRef<Div>,
    lines: RwSignal<Vec<Arc<LogLine>>>,
    unfinished: RwSignal<Vec<LogLine>>,
    earlier: RwSignal<bool>,
    later: RwSignal<bool>,
    problem: RwSignal<Option<String>>,
    read_to: StoredValue<i64>,
    busy: StoredValue<bool>,
    /// Asked for while another was under way.
    next_move: StoredValue<Option<Move>>,
}

impl Window {
    fn pixels_below(self) -> i32 {
        self.scroller
            .get_untracked()
            .map_or(0, |scroller| scroller.scroll_height() - scroller.scroll_top() - scroller.client_height())
    }

    fn go(self, direction: Move) {
        if self.busy.get_value() {
            self.next_move
                .update_value(|next| *next = Some(next.filter(|next| *next == Move::End).unwrap_or(direction)));
            return;
        }
        self.busy.set_value(true);
        let (run, filter) = self.source.get_value();
        let window = match direction {
            Move::Earlier => LogWindow::Before(self.lines.read_untracked().first().map_or(0, |line| line.number)),
            Move::Later => LogWindow::After(self.read_to.get_value()),
            Move::End => LogWindow::END,
        };
        spawn_local(async move {
            let page = read_log(run, filter, window).await;
            if self.busy.is_disposed() {
                return;
            }
            self.problem.set(page.map(|page| self.take_in(direction, page)).err().map(explain));
            // After the frame in which the scroll position settles, so that it sets off no further move.
            request_animation_frame(move || {
                if self.busy.try_set_value(false).is_none()
                    && let Some(next) = self.next_move.try_update_value(Option::take).flatten()
                {
                    self.go(next);
                }
            });
        });
    }

    fn take_in(self, direction: Move, page: LogPage) {
        let at_bottom = self.pixels_below() < NEAR_PIXELS;
        let following =
            direction == Move::End || (direction == Move::Later && at_bottom && !self.later.get_untracked());
        let mut lines = self.lines.get_untracked();
        let anchor = if direction == Move::Earlier { lines.first() } else { lines.last() }.map(|line| line.number);
        let new = page.lines.into_iter().map(Arc::new);
        if direction == Move::Earlier {
            lines.splice(..0, new);
            self.earlier.set(page.more);
            if let Some(last_kept) = lines.get(WINDOW_LINES - 1).filter(|_| lines.len() > WINDOW_LINES) {
                self.read_to.set_value(last_kept.number);
                self.later.set(true);
                lines.truncate(WINDOW_LINES);
            }
        } else {
            if direction == Move::End {
                lines.clear();
                self.earlier.set(page.more);
            } else if !at_bottom && lines.len() + new.len() > WINDOW_LINES {
                // Someone is reading further up: the window stays where it is.
                return self.later.set(true);
            }
            lines.extend(new);
            if lines.drain(..lines.len().saturating_sub(WINDOW_LINES)).len() > 0 {
                self.earlier.set(true);
            }
            let behind = direction == Move::Later && page.more;
            self.later.set(behind && !following);
            self.next_move.update_value(|next| *next = if behind && following { Some(Move::End) } else { *next });
            self.read_to.set_value(page.read_to);
            self.unfinished.set(page.unfinished);
        }
        let top_before = anchor.and_then(top_of_line);
        self.lines.set(lines);
        self.scroll(move |scroller| match top_before.zip(anchor.and_then(top_of_line)) {
            _ if following => scroller.scroll_height(),
            Some((before, after)) => scroller.scroll_top() + after - before,
            None => scroller.scroll_top(),
        });
    }

    /// Once the lines are drawn.
    fn scroll(self, to: impl FnOnce(&leptos::web_sys::HtmlDivElement) -> i32 + 'static) {
        request_animation_frame(move || {
            if let Some(scroller) = self.scroller.try_get_untracked().flatten() {
                scroller.set_scroll_top(to(&scroller));
            }
        });
    }

    fn page_at_edges(self) {
        let at_top = self.scroller.get_untracked().is_some_and(|scroller| scroller.scroll_top() < NEAR_PIXELS);
        match (self.earlier.get_untracked() && at_top, self.later.get_untracked() && self.pixels_below() < NEAR_PIXELS)
        {
            _ if self.busy.get_value() => {}
            (true, _) => self.go(Move::Earlier),
            (_, true) => self.go(Move::Later),
            _ => {}
        }
    }
}

fn top_of_line(number: i64) -> Option<i32> {
    use leptos::wasm_bindgen::JsCast;
    Some(
        document()
            .get_element_by_id(&format!("line-{number}"))?
            .unchecked_into::<leptos::web_sys::HtmlElement>()
            .offset_top(),
    )
}

impl Island for LogView {
    const NAME: &str = "log";

    fn view(self) -> AnyView {
        let Self { run, filter, page, earlier, later, focus, line_link, context_link, has_expired } = self;
        let nothing = if has_expired {
            "Expired: this run ended longer ago than logs are kept."
        } else if filter == LogFilter::default() {
            "Nothing has been logged."
        } else {
            "No line matches these filters."
        };
        let numbers = (page.lines.first().map_or(1, |line| line.number), page.read_to);
        let window = Window {
            source: StoredValue::new((run, filter)),
            scroller: NodeRef::new(),
            lines: RwSignal::new(page.lines.into_iter().map(Arc::new).collect()),
            unfinished: RwSignal::new(page.unfinished),
            earlier: RwSignal::new(earlier),
            later: RwSignal::new(later),
            problem: RwSignal::new(None),
            read_to: StoredValue::new(page.read_to),
            busy: StoredValue::new(false),
            next_move: StoredValue::new(None),
        };
        let changes = use_context::<LogChanges>();
        Effect::new(move |ran_before: Option<()>| {
            changes.iter().for_each(|changes| changes.0.track());
            if ran_before.is_none() {
                window.scroll(move |scroller| {
                    focus
                        .and_then(top_of_line)
                        .map_or(scroller.scroll_height(), |top| top - scroller.client_height() / 3)
                });
            }
            // On the first run too: lines may have come between the server's rendering and now.
            if !window.later.get_untracked() {
                request_animation_frame(move || _ = (!window.busy.is_disposed()).then(|| window.go(Move::Later)));
            }
        });

        // Links, so that they also work without JavaScript.
        let pager = |shown: RwSignal<bool>, label: &'static str, class: &'static str, direction: Move, line: i64| {
            let go = move |event: leptos::ev::MouseEvent| {
                event.prevent_default();
                window.go(direction);
            };
            view! { <a class=class hidden=move || !shown.get() href=format!("{line_link}{line}") on:click=go>{label}</a> }
        };
        let (link, unfinished_link) = (context_link.clone(), context_link);
        view! {
            <div class="log-lines" role="log" aria-live="off" aria-label="Log lines" tabindex="0" node_ref=window.scroller on:scroll=move |_| window.page_at_edges()>
                {pager(window.earlier, "Earlier lines", "log-more", Move::Earlier, (numbers.0 - 180).max(1))}
                <For each=move || window.lines.get() key=|line| line.number children=move |line| line_view(&line, &link, focus) />
                {move || (!window.later.get()).then(|| window.unfinished.read().iter().map(|line| line_view(line, &unfinished_link, None)).collect_view())}
                <p class="log-note" hidden=move || !(window.lines.read().is_empty() && window.unfinished.read().is_empty())>{nothing}</p>
                {pager(window.later, "Later lines", "log-more", Move::Later, numbers.1 + 1)}
            </div>
            {pager(window.later, "Jump to the end", "button log-jump", Move::End, i64::MAX)}
            {move || window.problem.get().map(|problem| view! { <p class="log-note bad" role="alert">{problem}</p> })}
        }
        .into_any()
    }
}
