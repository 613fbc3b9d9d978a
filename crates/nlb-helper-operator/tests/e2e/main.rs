//! The real binary against a real API server, as the chart's ServiceAccount.

#![cfg(test)]

mod attributes;
mod aws_faults;
mod bad_input;
mod chart;
mod commands;
mod cost;
mod credentials;
mod day_two;
mod deletion;
mod discovery;
mod leadership;
mod manual;
mod owners;
mod restoring;
mod takeover;
mod world;
