//! `index.html`: one file with no scripts, which needs only the pictures beside it.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::gallery::{Panel, Section};
use crate::pictures::{Picture, sides};
use crate::studio::{Milliseconds, Studio};

/// A picture narrower than this is enlarged in the page, so its pixels are drawn as squares.
const ENLARGED_BELOW: usize = 250;

pub fn render(studio: &Studio, sections: &[Section]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "oxel demos" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { "oxel demos" }
                    @for line in studio.introduction().lines() { p.setting { (line) } }
                    p {
                        "Decibels are the PSNR against the true picture: higher is better. "
                        "A time is the best of up to five calls"
                        @if studio.has_gpu() { ", with the data on the GPU and the wait for the result counted" }
                        ". Click a picture to see it at full size."
                    }
                    nav { @for section in sections { a href={ "#" (section.name) } { (section.title) } } }
                }
                main { @for section in sections { (render_section(section)) } }
            }
        }
    };
    page.into_string()
}

fn render_section(section: &Section) -> Markup {
    html! {
        section id=(section.name) {
            h2 { (section.title) }
            p { (section.about) }
            pre { code { (section.command) } }
            div.panels style={ "--columns: " (section.columns) } {
                @for panel in &section.panels { (render_panel(section, panel)) }
            }
        }
    }
}

fn render_panel(section: &Section, panel: &Panel) -> Markup {
    let [file, detail_file] = section.files_of(panel);
    html! {
        figure {
            (render_picture(&file, &panel.picture, &panel.title))
            @if let Some(detail) = &panel.detail {
                (render_picture(&detail_file, detail, &format!("{}, enlarged", panel.title)))
            }
            figcaption {
                div.figures {
                    strong { (panel.title) }
                    @if let Some(quality) = panel.quality() { span.quality { (quality) } }
                    @if let Some(timing) = panel.timing { span.time { (Milliseconds(timing.in_place)) } }
                }
                @if !panel.note.is_empty() { small { (panel.note) } }
                @if let Some(whole) = panel.timing.and_then(|timing| timing.with_transfers) {
                    small { (Milliseconds(whole)) " with transfers" }
                }
            }
        }
    }
}

fn render_picture(file: &str, picture: &Picture, title: &str) -> Markup {
    let [height, width] = sides(picture);
    html! {
        a href=(file) {
            img.enlarged[width < ENLARGED_BELOW] src=(file) alt=(title) width=(width) height=(height);
        }
    }
}
