//! Changes the live document into a freshly loaded one, touching only what differs, so that scroll positions,
//! selections and focus survive. Elements pair up by `id`, and otherwise by position and tag.
//!
//! - `data-keep`: the browser owns its content.
//! - `data-pending`: a stand-in, which does not replace content that has the same `data-of`.
//! - `data-as-it-is`: the server left out a part that the browser has, and that is costly to make.
//! - `data-steady`: while the pointer is over it, a live update changes its children but never moves them.
//! - `data-top-on-change`: it scrolls back to the top when this value changes.

use leptos::prelude::window;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlInputElement, HtmlTextAreaElement, Node};

use crate::dom;

#[derive(Clone, Copy, PartialEq)]
pub enum Morph {
    /// Also closes menus and resets fields.
    Everything,
    /// For a filter that is being typed or ticked.
    AroundControls,
    /// For a change that nobody here asked for.
    Unobtrusive,
}

fn id_of(node: &Node) -> Option<String> {
    // Of a form, the property would be its field named "id".
    node.dyn_ref::<Element>()?.get_attribute("id").filter(|id| !id.is_empty())
}

fn children(parent: &Node) -> Vec<Node> {
    std::iter::successors(parent.first_child(), Node::next_sibling).collect()
}

impl Morph {
    pub fn apply(self, old: &Node, new: &Node) {
        let (Some(old), Some(new)) = (old.dyn_ref::<Element>(), new.dyn_ref::<Element>()) else {
            if old.node_value() != new.node_value() {
                old.set_node_value(new.node_value().as_deref());
            }
            return;
        };
        let stands_in =
            new.has_attribute("data-pending") && old.get_attribute("data-of") == new.get_attribute("data-of");
        if stands_in || old.has_attribute("data-keep") || new.has_attribute("data-as-it-is") {
            return;
        }
        if let Some(field) = old.dyn_ref::<HtmlTextAreaElement>().filter(|_| self == Self::Everything) {
            field.set_value(&new.text_content().unwrap_or_default());
        }
        // What was typed or ticked is not in the markup, so equal markup does not settle fields.
        let may_hold_typing = || {
            self == Self::Everything
                && (old.tag_name() == "INPUT"
                    || old.query_selector("input, textarea").is_ok_and(|found| found.is_some()))
        };
        if old.is_equal_node(Some(new)) && !may_hold_typing() {
            return;
        }
        if old.get_attribute("data-top-on-change") != new.get_attribute("data-top-on-change") {
            old.set_scroll_top(Default::default());
        }
        self.attributes(old, new);
        if self == Self::Unobtrusive && old.has_attribute("data-steady") && is_pointed_at(old) {
            self.children_in_place(old, new);
        } else {
            self.children(old, new);
        }
    }

    fn attributes(self, old: &Element, new: &Element) {
        let field = old.dyn_ref::<HtmlInputElement>().filter(|field| field.type_() != "hidden");
        let persons = |name: &str| {
            // Pages have no style of their own, so that is a size that someone dragged.
            name == "style"
                || self != Self::Everything
                    && (name == "open" || field.is_some() && matches!(name, "value" | "checked"))
        };
        let names = [old, new]
            .into_iter()
            .flat_map(|element| element.get_attribute_names())
            .filter_map(|name| name.as_string());
        for name in names.filter(|name| !persons(name)) {
            match new.get_attribute(&name) {
                value if value == old.get_attribute(&name) => {}
                Some(value) => dom::set(old, &name, &value),
                None => dom::unset(old, &name),
            }
        }
        if let Some(field) = field.filter(|_| self == Self::Everything) {
            field.set_checked(field.default_checked());
            field.set_value(&field.default_value());
        }
    }

    fn children(self, parent: &Element, new: &Element) {
        let new: Vec<_> = children(new).into_iter().map(|node| (id_of(&node), node)).collect();
        let mut unused: Vec<_> = children(parent).into_iter().map(|node| (id_of(&node), node)).collect();
        let mut partner = |(id, node): &(Option<String>, Node)| {
            let found = unused.iter().position(|(old_id, old)| old_id == id && old.node_name() == node.node_name());
            found.map(|index| unused.remove(index).1)
        };
        let partners: Vec<Option<Node>> = new.iter().map(&mut partner).collect();
        unused.iter().for_each(|(_, node)| _ = parent.remove_child(node));

        // Moving an element resets its scroll position, so those with ids stay put and the rest go around them.
        let mut next = parent.first_child();
        for ((id, node), partner) in new.iter().zip(&partners) {
            if let Some(partner) = partner {
                self.apply(partner, node);
                while id.is_some()
                    && next != Some(partner.clone())
                    && next.as_ref().is_some_and(|next| id_of(next).is_none())
                {
                    next = next.and_then(|skipped| skipped.next_sibling());
                }
            }
            let node = partner.as_ref().unwrap_or(node);
            if next.as_ref() == Some(node) {
                next = node.next_sibling();
            } else {
                _ = parent.insert_before(node, next.as_ref());
            }
        }
    }

    fn children_in_place(self, parent: &Element, new: &Element) {
        let [old, new] = [parent, new]
            .map(|list| children(list).into_iter().filter_map(|node| Some((id_of(&node)?, node))).collect::<Vec<_>>());
        for (id, node) in &old {
            new.iter().find(|(new_id, _)| new_id == id).inspect(|(_, new)| self.apply(node, new));
        }
        if !old.iter().map(|(id, _)| id).eq(new.iter().map(|(id, _)| id)) {
            dom::set(parent, "data-held", "");
        }
    }
}

/// On a touch screen `:hover` stays where the last tap was.
pub fn is_pointed_at(element: &Element) -> bool {
    let touch = window().match_media("(pointer: coarse)").ok().flatten().is_some_and(|query| query.matches());
    !touch && element.matches(":hover").unwrap_or(false)
}
