//! Charts and pages drawn from recorded zksim results.
