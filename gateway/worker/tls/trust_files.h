/*
 * Fills the files in which the programs of `run` look for roots. That takes OpenSSL, which the
 * worker has loaded and the monitor need not. It is done, and the files are closed, before the
 * worker has a socket of the sandbox's.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Writes each file that comes on the socket, with its enum trust_form, until that ends. */
must_check int trust_files_fill(int socket, struct cursor bundle, struct error *err);
