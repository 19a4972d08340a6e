#pragma once

#define OUTGATE_VERSION "1.0.0"
