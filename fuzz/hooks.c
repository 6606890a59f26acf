// Linked with libFuzzer. The sanitized build calls these two in place of the C library's.

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <sys/socket.h>
#include <time.h>

double virtual_seconds;
__attribute__((section("__libfuzzer_extra_counters"))) uint8_t line_counters[1 << 14];

int virtual_clock_gettime(clockid_t clock, struct timespec *time) {
    time->tv_sec = virtual_seconds;
    time->tv_nsec = (virtual_seconds - time->tv_sec) * 1e9;
    return 0;
}

// Leaves the buffer exactly as long as what came, so that a read past that is reported.
ssize_t exact_recv(int fd, char *buffer, size_t room, int flags) {
    ASAN_UNPOISON_MEMORY_REGION(buffer, room);
    ssize_t size = recv(fd, buffer, room, flags);
    size_t filled = size > 0 ? size : 0;
    ASAN_POISON_MEMORY_REGION(buffer + filled, room - filled);
    return size;
}
