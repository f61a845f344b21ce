// A one-line autopilot: it reads a climb rate from a TCP client, and answers with the throttle.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

static int throttle(int climb)
{
    int percent = 50 + 10 * climb;
    return percent > 100 ? 100 : percent;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(5760)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1)) {
        perror("port 5760");
        return 1;
    }
    puts("ready");
    fflush(stdout);

    int client = accept(listener, NULL, NULL);
    char line[32];
    if (!fgets(line, sizeof line, fdopen(client, "r"))) {
        return 1;
    }
    dprintf(client, "%d\n", throttle(atoi(line)));
    return 0;
}
