#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int items[8];
static unsigned count;

int push(int item)
{
    pthread_mutex_lock(&lock);
    items[count++ % 8] = item;
    pthread_mutex_unlock(&lock);
    return 0;
}
