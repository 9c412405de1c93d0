//! Pages and charts, from histories and figures that the tests spell out.

mod results;
mod story;
mod timeline;
