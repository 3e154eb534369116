/* Preloaded into one process, shifts its wall clock by the nanoseconds in $CLOCK_SHIFT_FILE. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static const volatile int64_t *shift;

static struct timespec shifted(struct timespec time, int sign) {
    if (!shift)
        shift = mmap(0, sizeof *shift, PROT_READ, MAP_SHARED, open(getenv("CLOCK_SHIFT_FILE"), O_RDONLY), 0);
    __int128 total = (__int128)time.tv_sec * 1000000000 + time.tv_nsec + sign * *shift;
    return (struct timespec){total / 1000000000, total % 1000000000};
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (clock == CLOCK_REALTIME) *time = shifted(*time, 1);
    return result;
}

/* The kernel's clock has not moved, so deadlines are shifted back. Steady-clock ones are far smaller. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    static int (*real)(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
    if (!real) real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    struct timespec actual = deadline->tv_sec > 1000000000 ? shifted(*deadline, -1) : *deadline;
    return real(condition, mutex, &actual);
}
