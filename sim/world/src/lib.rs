//! Links, disks and clocks on madsim that obey a fault plan.
