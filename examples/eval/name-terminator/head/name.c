#include <string.h>

struct param {
    char name[16];
    float value;
};

int set_name(struct param *param, const char *name)
{
    size_t length = strlen(name);
    if (length > sizeof param->name) {
        return -1;
    }
    memcpy(param->name, name, length + 1);
    return 0;
}
