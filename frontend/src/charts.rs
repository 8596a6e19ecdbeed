//! Graphs under the pointer or the arrow keys: exact values, and a click or drag that opens History on those times.

use std::cell::Cell;
use std::ops::RangeInclusive;

use leptos::prelude::{document, window};
use model::text::{counted, duration, grouped};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::js_sys::Date;
use web_sys::{Element, Event, HtmlElement, KeyboardEvent, MouseEvent, UrlSearchParams};

use crate::{dom, navigation, zone};

thread_local! {
    /// The bucket being shown, and the one where a drag began.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
    static DRAG_START: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Chart {
    element: Element,
    start: i64,
    step: i64,
    /// Of counts, the first is the total, named by a noun, and the rest are its parts. Of times, each is a line.
    series: Vec<(String, Vec<i64>)>,
}

impl Chart {
    fn of(event: &Event) -> Option<Self> {
        let element = dom::around(event, ".chart")?;
        let number = |attribute| element.get_attribute(attribute)?.parse().ok();
        let series = element.get_attribute("data-series")?;
        let series = series.split(';').filter_map(|series| series.split_once(':'));
        let series = series.map(|(name, values)| {
            (name.to_owned(), values.split(',').filter_map(|value| value.parse().ok()).collect())
        });
        Some(Self { start: number("data-start")?, step: number("data-step")?, series: series.collect(), element })
    }

    fn last(&self) -> usize {
        self.series.first().map_or(0, |(_, values)| values.len().saturating_sub(1))
    }

    fn bucket_under(&self, event: &MouseEvent) -> usize {
        let frame = self.element.get_bounding_client_rect();
        (((f64::from(event.client_x()) - frame.left()) / frame.width() * (self.last() + 1) as f64) as usize)
            .min(self.last())
    }

    fn chosen(&self) -> RangeInclusive<usize> {
        let ends = [CURRENT.get(), DRAG_START.get().unwrap_or(CURRENT.get())].map(|bucket| bucket.min(self.last()));
        ends[0].min(ends[1])..=ends[0].max(ends[1])
    }

    fn times(&self) -> [i64; 2] {
        [*self.chosen().start(), self.chosen().end() + 1].map(|bucket| self.start + self.step * bucket as i64)
    }

    fn sums(&self) -> Option<(String, String)> {
        let mut sums = self.series.iter().map(|(name, values)| (name, values[self.chosen()].iter().sum::<i64>()));
        let total = sums.next().map(|(noun, total)| counted(total, noun))?;
        Some((
            total,
            sums.filter(|(_, sum)| *sum > 0).map(|(name, sum)| format!(" · {} {name}", grouped(sum))).collect(),
        ))
    }

    fn longest(&self) -> (String, String) {
        let longest = |(name, values): &(String, Vec<i64>)| {
            values[self.chosen()]
                .iter()
                .max()
                .filter(|time| **time >= 0)
                .map(|time| format!("{name} {}", duration(*time)))
        };
        let lines: Vec<String> = self.series.iter().filter_map(longest).collect();
        (if lines.is_empty() { "No runs".into() } else { lines.join(" · ") }, String::new())
    }

    fn point_at(&self, bucket: usize) -> Option<()> {
        CURRENT.set(bucket.min(self.last()));
        let (total, parts) = if self.element.class_list().contains("times") { self.longest() } else { self.sums()? };

        let tip: HtmlElement = dom::by_id("tip")?.unchecked_into();
        tip.set_inner_html("<span><strong></strong><span></span></span>");
        let label = tip.first_element_child()?;
        label.first_element_child()?.set_text_content(Some(&total));
        label
            .last_element_child()?
            .set_text_content(Some(&format!("{parts} · {}", zone::describe_range(self.times(), self.step))));
        dom::unset(&tip, "hidden");

        let frame = self.element.get_bounding_client_rect();
        let bucket_width = frame.width() / (self.last() + 1) as f64;
        let (left, width) =
            (frame.left() + bucket_width * *self.chosen().start() as f64, bucket_width * self.chosen().count() as f64);
        let label_width = label.get_bounding_client_rect().width();
        let page_width = f64::from(document().document_element()?.client_width());
        let label_left = (left + width / 2.0 - label_width / 2.0).min(page_width - label_width - 4.0).max(4.0) - left;
        for (property, pixels) in [
            ("left", left),
            ("top", frame.top()),
            ("width", width),
            ("height", frame.height()),
            ("--label-left", label_left),
        ] {
            _ = tip.style().set_property(property, &format!("{}px", pixels.round() as i32));
        }
        Some(())
    }

    fn open(&self) -> Option<()> {
        let address = self.element.get_attribute("href")?;
        let (path, query) = address.split_once('?').unwrap_or((&address, ""));
        let query = UrlSearchParams::new_with_str(query).ok()?;
        query.delete("range");
        for (key, at) in ["from", "to"].into_iter().zip(self.times()) {
            query.set(key, &String::from(Date::new(&JsValue::from(at as f64)).to_iso_string()));
        }
        navigation::go(format!("{path}?{}", String::from(query.to_string())));
        hide();
        Some(())
    }
}

fn hide() {
    DRAG_START.set(None);
    dom::find("#tip:not([hidden])").inspect(|tip| dom::set(tip, "hidden", ""));
}

pub fn listen() {
    let document = document();
    dom::on(&document, "pointermove", |event: MouseEvent| match Chart::of(&event) {
        Some(chart) => _ = chart.point_at(chart.bucket_under(&event)),
        None => hide(),
    });
    dom::on(&document, "pointerdown", |event: web_sys::PointerEvent| {
        if let Some(chart) = Chart::of(&event).filter(|_| event.button() == 0) {
            DRAG_START.set(Some(chart.bucket_under(&event)));
            chart.point_at(chart.bucket_under(&event));
            // So that a drag may stray above or below the graph.
            _ = chart.element.set_pointer_capture(event.pointer_id());
        }
    });
    dom::on(&document, "click", |event: MouseEvent| {
        if let Some(chart) = Chart::of(&event).filter(|_| !(event.ctrl_key() || event.meta_key())) {
            event.prevent_default();
            chart.open();
        }
        DRAG_START.set(None);
    });
    dom::on(&document, "focusin", |event: Event| match Chart::of(&event) {
        Some(chart) if DRAG_START.get().is_none() => _ = chart.point_at(chart.last()),
        Some(_) => {}
        None => hide(),
    });
    dom::on(&document, "keydown", |event: KeyboardEvent| {
        let moved = match event.key().as_str() {
            "ArrowLeft" => CURRENT.get().saturating_sub(1),
            "ArrowRight" => CURRENT.get() + 1,
            _ => return,
        };
        Chart::of(&event).and_then(|chart| chart.point_at(moved));
    });
    dom::on(&document, "pointercancel", |_: Event| hide());
    dom::on(&window(), "scroll", |_: Event| hide());
}
