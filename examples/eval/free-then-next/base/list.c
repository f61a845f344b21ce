#include <stdlib.h>

struct waypoint {
    struct waypoint *next;
};

void clear(struct waypoint *first)
{
    while (first) {
        struct waypoint *next = first->next;
        free(first);
        first = next;
    }
}
