//! Scenario files, workloads, sweeps and shrinking: test coordination code under simulated faults.
