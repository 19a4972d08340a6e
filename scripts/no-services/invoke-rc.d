#!/bin/sh
# Starts, stops and restarts nothing. See ../need-packages.
