#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int items[8];
static unsigned count;

int push(int item)
{
    pthread_mutex_lock(&lock);
    if (count == 8) {
        return -1;
    }
    items[count++] = item;
    pthread_mutex_unlock(&lock);
    return 0;
}
