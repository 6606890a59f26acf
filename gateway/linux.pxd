# The system calls that Cython has no declarations for.

from libc.stdint cimport uint32_t


cdef extern from "<sys/epoll.h>" nogil:
    enum:
        EPOLL_CLOEXEC, EPOLL_CTL_ADD, EPOLL_CTL_MOD
        EPOLLIN, EPOLLOUT, EPOLLPRI, EPOLLRDHUP, EPOLLERR, EPOLLHUP, EPOLLET

    ctypedef union epoll_data_t:
        int fd

    struct epoll_event:
        uint32_t events
        epoll_data_t data

    int epoll_create1(int flags)
    int epoll_ctl(int epoll, int operation, int fd, epoll_event* event)
    int epoll_wait(int epoll, epoll_event* events, int count, int timeout)


cdef extern from "<sys/socket.h>" nogil:
    enum:
        AF_INET, AF_INET6, SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_STREAM
        MSG_DONTWAIT, MSG_MORE, MSG_NOSIGNAL, SHUT_WR, SOL_SOCKET, SO_LINGER, SO_MEMINFO, SO_RCVLOWAT

    ctypedef unsigned int socklen_t

    struct linger:
        int l_onoff, l_linger

    struct sockaddr:
        pass

    int socket(int family, int kind, int protocol)
    int connect(int fd, const sockaddr* peer, socklen_t size)
    int getsockname(int fd, sockaddr* own, socklen_t* size)
    int accept4(int fd, sockaddr* peer, socklen_t* size, int flags)
    ssize_t recv(int fd, void* data, size_t size, int flags)
    ssize_t send(int fd, const void* data, size_t size, int flags)
    int shutdown(int fd, int how)
    int setsockopt(int fd, int level, int name, const void* value, socklen_t size)
    int getsockopt(int fd, int level, int name, void* value, socklen_t* size)


cdef extern from "<linux/sock_diag.h>" nogil:
    enum:
        SK_MEMINFO_SNDBUF, SK_MEMINFO_WMEM_QUEUED, SK_MEMINFO_VARS


cdef extern from "<netinet/in.h>" nogil:
    enum:
        INET6_ADDRSTRLEN, IPPROTO_TCP

    struct in_addr:
        pass

    struct in6_addr:
        unsigned char[16] s6_addr

    struct sockaddr_in:
        in_addr sin_addr

    struct sockaddr_in6:
        int sin6_family
        in6_addr sin6_addr

    bint IN6_IS_ADDR_V4MAPPED(const in6_addr* address)


cdef extern from "<netdb.h>" nogil:
    enum:
        AI_NUMERICHOST, AI_NUMERICSERV

    struct addrinfo:
        int ai_flags, ai_socktype
        socklen_t ai_addrlen
        sockaddr* ai_addr

    int getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** found)
    void freeaddrinfo(addrinfo* found)


cdef extern from "<arpa/inet.h>" nogil:
    const char* inet_ntop(int family, const void* address, char* text, socklen_t size)


cdef extern from "<netinet/tcp.h>" nogil:
    enum:
        TCP_INFO

    struct tcp_info:
        uint32_t tcpi_last_data_sent, tcpi_last_data_recv  # Milliseconds ago.


cdef extern from "<sys/ioctl.h>" nogil:
    enum:
        SIOCINQ "FIONREAD"
        SIOCOUTQ "TIOCOUTQ"


cdef extern from "<fcntl.h>" nogil:
    enum:
        F_SETPIPE_SZ, SPLICE_F_MORE, SPLICE_F_NONBLOCK

    ssize_t splice(int source, void* at, int sink, void* to, size_t size, unsigned int flags)
