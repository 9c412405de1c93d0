//! Pages and charts, from histories and figures written out by hand.

mod story;
mod timeline;
