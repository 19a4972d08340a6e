#pragma once

#define OUTGATE_VERSION "2.0.0"
