/* The checksum of Java's and NSS's stores. Nothing relies on its strength. */
#pragma once

#include "base/cursor.h"

#define SHA1_SIZE 20

void sha1_checksum(struct cursor bytes, uint8_t digest[SHA1_SIZE]);
