#pragma once
#define _GNU_SOURCE
#include <stdio.h>

enum { LINE_BYTES = 256 };

// Records the request, works on it, and writes the reply's text into `reply`. Gives its size.
int answer(long number, char *reply);
void serve_http2(int fd);
