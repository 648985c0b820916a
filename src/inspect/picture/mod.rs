//! Pictures of a plan. All three formats draw a scene, and two fold a large one into sheets.

mod colours;
mod dot;
mod fold;
mod html;
mod layout;
mod scene;
mod svg;
mod whole;
