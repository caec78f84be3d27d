"""Audits: stratified samples with known selection probabilities, labelled blind, and the rates that they give."""
