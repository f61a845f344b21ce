#pragma once
#include <stdbool.h>
#include <stdint.h>

struct gps {
    uint32_t last_fix_ms;
};

/* True while the last fix is younger than timeout_ms. */
bool gps_healthy(const struct gps *gps, uint32_t now_ms, uint32_t timeout_ms);
