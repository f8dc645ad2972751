//! Selection of memory accesses.
//!
//! [`address`] matches a pointer once, as base + index + constant, and gives each family of
//! instructions what it can take. [`scalar`] and [`access`] select plain loads and stores, and
//! [`model`] adds what orders and scopes need.

mod access;
mod address;
mod atomic;
mod direct;
mod image;
mod model;
mod pairs;
mod scalar;
mod wave;
