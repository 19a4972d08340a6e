/* Gives back the memory that a task's process needed only to start. */
#pragma once

/* The free part of the heap, and the stack below the caller. */
void footprint_trim(void);

/*
 * OpenSSL's tables of pointers, which are 400 KiB that the loader wrote for this process alone.
 * Afterwards signature_digest() is all that may reach OpenSSL, in this process and in its forks:
 * any use of the tables is a segmentation fault. exit() skips the libraries' clean-up.
 */
void footprint_drop_openssl(void);
