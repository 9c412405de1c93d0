//! The properties that judge a history, and stateright models of the shipped machines.
