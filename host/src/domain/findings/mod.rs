//! What a review says: findings, from a program's draft to the text that is delivered.

pub mod coverage;
pub mod dismissal;
pub mod draft;
pub mod history;
pub mod inert;
pub mod ledger;
pub mod marker;
pub mod outgoing;
pub mod repair;
pub mod suggestion;
pub mod verdict;
