#pragma once
#include <stdbool.h>
#include <stdint.h>

struct gps {
    uint32_t last_fix_ms;
};

/* True while the last fix is younger than timeout_s. */
bool gps_healthy(const struct gps *gps, uint32_t now_ms, float timeout_s);
