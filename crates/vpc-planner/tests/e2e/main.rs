//! The real binary: offline, on moto behind the fault gateway, and as a controller on a real API server.

#![cfg(test)]

mod borrowing;
mod checks;
mod controller;
mod creation;
mod day_two;
mod manual;
mod offline;
mod permissions;
mod real_files;
mod world;
