sim: sim.c
	cc -Wall -Wextra -Werror -o $@ $<
