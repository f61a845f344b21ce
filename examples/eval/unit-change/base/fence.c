#include <stdbool.h>

float altitude(void);

static const int ceiling_cm = 12000;

bool above_ceiling(void)
{
    return altitude() > ceiling_cm;
}
