cpdef bytes client_of(bytes peer, bytes claimed, trusts)
cpdef bytes client_behind(bytes claimed, trusts)
cpdef bytes carried_on(bytes claimed, bytes peer, bytes scheme, bytes authority)
