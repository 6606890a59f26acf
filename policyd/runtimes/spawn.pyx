"""Starts a program without copying policyd, even as another user or in a cgroup.

For either of those, `subprocess` forks, which costs a wake several milliseconds. Here the child
borrows policyd's memory until it has become the program, as with posix_spawn. So it may only make
system calls, and policyd is suspended meanwhile.
"""

import os
from array import array

from libc.errno cimport ENOENT, ENOTDIR, errno
from libc.signal cimport SIG_DFL, SIGCHLD, signal
from posix.fcntl cimport F_DUPFD, O_CLOEXEC, O_RDWR, O_WRONLY, fcntl, open
from posix.signal cimport SIG_SETMASK, sigemptyset, sigfillset, sigprocmask, sigset_t
from posix.unistd cimport _exit, chdir, close, dup2, execve, setsid, write


cdef extern from *:
    """
    #include <sched.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    #ifndef SYS_close_range
    #define SYS_close_range 436
    #endif
    #ifndef SYS_setuid32  /* Where these exist, the plain ones take 16 bits. */
    #define SYS_setuid32 SYS_setuid
    #define SYS_setgid32 SYS_setgid
    #define SYS_setgroups32 SYS_setgroups
    #endif
    """
    enum: CLONE_VM, CLONE_VFORK, NSIG, _SC_OPEN_MAX
    enum: SYS_close_range, SYS_setuid32, SYS_setgid32, SYS_setgroups32
    int clone(int (*)(void *) noexcept nogil, void *stack, int flags, void *argument) nogil
    long syscall(long number, ...) nogil
    long sysconf(int name) nogil
    bytes PyUnicode_EncodeFSDefault(str text)


cdef enum:
    STACK_BYTES = 65536


cdef struct Plan:
    char **programs
    char **arguments
    char **environment
    char **cgroups
    char *directory
    int output
    bint changes_user
    unsigned long uid, gid, group_count
    unsigned int *groups
    # The child's answer:
    bint unconfined
    int error


class NotConfined(Exception):
    """It could not be given its user or its cgroup."""


def spawn(programs, arguments, environment, directory, int output, cgroups, ids):
    """Gives the pid of the first of `programs` that runs. Raises OSError or NotConfined.

    `cgroups` are cgroup.procs files, and `ids` are the user, the group and the other groups.
    """
    cdef list kept = []
    cdef Plan plan
    cdef char stack[STACK_BYTES]
    cdef sigset_t every, before
    uid, gid, groups = ids or (0, 0, ())
    plan.programs, plan.arguments = _texts(programs, kept), _texts(arguments, kept)
    plan.environment, plan.cgroups = _texts(environment, kept), _texts(cgroups, kept)
    plan.directory, plan.output = _texts([directory], kept)[0], output
    plan.changes_user, plan.uid, plan.gid = ids is not None, uid, gid
    plan.groups, plan.group_count = <unsigned int *>_keep(array("I", groups), kept), len(groups)
    plan.unconfined, plan.error = False, 0
    cdef size_t top = (<size_t>&stack[0] + STACK_BYTES) & ~15

    sigfillset(&every)  # No handler of policyd's may run in the child.
    sigprocmask(SIG_SETMASK, &every, &before)
    cdef int pid = clone(_child, <void *>top, CLONE_VM | CLONE_VFORK | SIGCHLD, &plan)
    cdef int error = errno if pid < 0 else plan.error
    sigprocmask(SIG_SETMASK, &before, NULL)
    if not error:
        return pid
    if pid > 0:
        os.waitpid(pid, 0)
        if plan.unconfined:
            raise NotConfined(os.strerror(error).lower())
    raise OSError(error, os.strerror(error))


cdef char **_texts(texts, list kept) except NULL:
    """An array that ends with NULL, and is valid for as long as `kept` is."""
    cdef list encoded = [PyUnicode_EncodeFSDefault(text) for text in texts]
    kept.append(encoded)
    addresses = [<size_t><char *>text for text in encoded]
    return <char **>_keep(array("L", [*addresses, 0]), kept)


cdef void *_keep(items, list kept) except? NULL:
    kept.append(items)
    return <void *><size_t>items.buffer_info()[0]


cdef int _child(void *shared) noexcept nogil:
    cdef Plan *plan = <Plan *>shared
    # The folder before the user: it may be one that only policyd can reach.
    if chdir(plan.directory) < 0 or not _start_afresh(plan.output):
        plan.error = errno
    elif not (_enter_cgroups(plan) and _change_user(plan)):
        plan.error, plan.unconfined = errno, True
    else:
        plan.error = _execute(plan)
    _exit(127)


cdef bint _enter_cgroups(Plan *plan) noexcept nogil:
    cdef char **path = plan.cgroups
    cdef int file
    while path[0]:
        file = open(path[0], O_WRONLY | O_CLOEXEC)
        if file < 0 or write(file, <char *>b"0", 1) < 0:
            return False
        path += 1
    return True


cdef bint _change_user(Plan *plan) noexcept nogil:
    # By number, because the C library's wrappers would change policyd's threads as well.
    return not plan.changes_user or not (
        syscall(SYS_setgroups32, plan.group_count, plan.groups)
        or syscall(SYS_setgid32, plan.gid)
        or syscall(SYS_setuid32, plan.uid)
    )


cdef bint _start_afresh(int output) noexcept nogil:
    """A session of its own, three descriptors, and no signal ignored or blocked."""
    cdef sigset_t none
    cdef int number
    output = fcntl(output, F_DUPFD, 3)  # It may itself be one of the three.
    cdef int null = open(b"/dev/null", O_RDWR)
    if output < 0 or null < 0 or setsid() < 0:
        return False
    if dup2(null, 0) < 0 or dup2(output, 1) < 0 or dup2(output, 2) < 0:
        return False
    if syscall(SYS_close_range, 3L, 0xFFFFFFFFUL, 0L) < 0:  # It came with Linux 5.9.
        for number in range(3, sysconf(_SC_OPEN_MAX)):
            close(number)
    for number in range(1, NSIG):
        signal(number, SIG_DFL)
    sigemptyset(&none)
    sigprocmask(SIG_SETMASK, &none, NULL)
    return True


cdef int _execute(Plan *plan) noexcept nogil:
    """Returns only on failure, with the first error that says more than "not here"."""
    cdef char **program = plan.programs
    cdef int error = ENOENT
    while program[0]:
        execve(program[0], plan.arguments, plan.environment)
        if error == ENOENT and errno != ENOTDIR:
            error = errno
        program += 1
    return error
