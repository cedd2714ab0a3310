"""Every command that the store needs, with arguments that it could have, to ask Redis whether an ACL allows it."""

from reachbot._store.redis.keys import FORMAT_KEY, prefix_of

ACL = "~reach:* &reach:* +@all -@dangerous +info"
_KEY = prefix_of("tenant") + "key"
ALWAYS = (
    f"GET {FORMAT_KEY}",
    f"SET {FORMAT_KEY} 1",
    *(f"{command} {_KEY}" for command in ("DEL", "GET", "PERSIST", "UNLINK")),
    *(f"{command} {_KEY} 1" for command in ("HDEL", "HGET", "HMGET", "INCRBY", "PEXPIRE", "SET", "XDEL", "ZREM")),
    *(f"{command} {_KEY} 1 1" for command in ("HINCRBY", "HSET", "XACK", "XRANGE", "XREVRANGE", "ZADD", "ZRANGE")),
    f"XADD {_KEY} * a 1",
    f"XGROUP CREATE {_KEY} a 0",
    f"XREADGROUP GROUP a a STREAMS {_KEY} >",
    f"XTRIM {_KEY} MINID 1",
    f"ZSCORE {_KEY} a",
    "PUBLISH {channel} a",
    "SUBSCRIBE {channel}",
    "EVALSHA a 0",
    "SCRIPT LOAD a",
    "INFO",
    "PING",
    "TIME",
)
WITH_REPLICAS = ("WAIT 1 1",)
FOR_COPYING = ("SCAN 0", f"MGET {_KEY}", f"PTTL {_KEY}")
"""For `reach store copy`."""
