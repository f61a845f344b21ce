#include <stdlib.h>

struct waypoint {
    struct waypoint *next;
};

void clear(struct waypoint *first)
{
    for (struct waypoint *it = first; it; it = it->next) {
        free(it);
    }
}
