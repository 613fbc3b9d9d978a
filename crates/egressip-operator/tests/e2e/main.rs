//! The real binary against a real API server, as the chart's ServiceAccount. Every object involved
//! is cluster-scoped, so each test has a control plane of its own, and tells a whole story on it.

#![cfg(test)]

mod allocation;
mod commands;
mod day_two;
mod failover;
mod faults;
mod lifecycle;
mod manual;
mod ovn;
mod restore;
mod takeover;
mod world;
