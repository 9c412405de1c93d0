//! The zksim command line.

fn main() {}
