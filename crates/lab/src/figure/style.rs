//! How a series looks. Its marker alone tells it from the others, so colour is never needed.

use plotters::style::RGBColor;

use crate::Path;

/// Okabe and Ito's colours, which the colour-blind can tell apart, without their pale yellow.
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
const PURPLE: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
const GREY: RGBColor = RGBColor(0x88, 0x88, 0x88);
const BLACK: RGBColor = RGBColor(0x22, 0x22, 0x22);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Circle,
    Square,
    Up,
    Down,
    Diamond,
    Right,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Style {
    pub(super) colour: RGBColor,
    pub(super) marker: Marker,
    /// Its marker is hollow, and its line dashed.
    pub(super) is_open: bool,
}

const fn style(colour: RGBColor, marker: Marker, is_open: bool) -> Style {
    Style { colour, marker, is_open }
}

/// Ours are cool and solid, HIP's warm and open, and C's grey and open.
const PATHS: [(Path, Style); 7] = [
    (Path::Launch, style(BLUE, Marker::Circle, false)),
    (Path::Prepared, style(SKY, Marker::Square, false)),
    (Path::Graph, style(GREEN, Marker::Up, false)),
    (Path::Hip, style(VERMILION, Marker::Circle, true)),
    (Path::HipGraph, style(ORANGE, Marker::Up, true)),
    (Path::CApi, style(GREY, Marker::Diamond, true)),
    (Path::CInline, style(BLACK, Marker::Square, true)),
];

const OTHER_PATHS: [Style; 5] = [
    style(PURPLE, Marker::Diamond, false),
    style(BLACK, Marker::Down, false),
    style(GREEN, Marker::Right, false),
    style(PURPLE, Marker::Down, true),
    style(BLUE, Marker::Right, true),
];

impl Style {
    /// For series that are not paths. Neighbours differ in every way.
    pub(crate) fn nth(index: usize) -> Self {
        let colours = [BLUE, VERMILION, GREEN, BLACK, PURPLE, ORANGE, SKY, GREY];
        let markers = [
            Marker::Circle,
            Marker::Square,
            Marker::Up,
            Marker::Diamond,
            Marker::Down,
            Marker::Right,
        ];
        let is_open = (index + index / markers.len()) % 2 == 1;
        style(colours[index % colours.len()], markers[index % markers.len()], is_open)
    }

    /// For a change between two runs.
    pub(crate) fn of_change(is_news: bool, is_slower: bool) -> Self {
        match (is_news, is_slower) {
            (false, _) => style(GREY, Marker::Circle, true),
            (true, true) => style(VERMILION, Marker::Square, false),
            (true, false) => style(BLUE, Marker::Circle, false),
        }
    }

    /// The same in each figure of a run. `all` names the run's paths.
    pub(crate) fn of_path(path: &str, all: &[&str]) -> Self {
        let fixed = |path: &str| PATHS.iter().find(|known| known.0.name() == path);
        let mut others = all.iter().filter(|other| fixed(other).is_none());
        let index = others.position(|other| *other == path).unwrap_or(0);
        fixed(path).map_or(OTHER_PATHS[index % OTHER_PATHS.len()], |known| known.1)
    }
}
