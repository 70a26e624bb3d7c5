"""ring.h, for ctypes. tests/languages/mirrors.py holds it to the header."""

from ctypes import POINTER, Structure, c_char, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

from . import _errors

RING_BARRIER_MAX = 4096
RING_ALL, RING_LEFT, RING_RIGHT = -1, -2, -3
RING_REPLAY = 1
RING_EVENT_VIEW, RING_EVENT_MESSAGE, RING_EVENT_GAP = 0, 1, 2
RING_IF_REVISION, RING_PUT, RING_LEASED, RING_DELETE = 1, 2, 4, 8
RING_TRY = 1

ERRORS = {
    (RING_EINVAL := -1): _errors.Invalid,
    (RING_ENODAEMON := -3): _errors.NoDaemon,
    (RING_EDENIED := -4): _errors.Denied,
    (RING_ECLOSED := -5): _errors.Closed,
    (RING_ETIMEOUT := -6): _errors.Timeout,
    (RING_EREFUSED := -7): _errors.Refused,
    (RING_EUNKNOWN := -8): _errors.Unknown,
    (RING_EOVERRUN := -9): _errors.Overrun,
    (RING_ECONFLICT := -12): _errors.Conflict,
    (RING_EABSENT := -13): _errors.Absent,
    (RING_EEXPIRED := -14): _errors.Expired,
}


class ring_member(Structure):
    _fields_ = [("rank", c_int), ("name", c_char_p), ("address", c_char_p), ("version", c_char_p)]


class ring_members(Structure):
    _fields_ = [("view", c_uint64), ("quorate", c_int), ("rank", c_int), ("left", c_int),
                ("right", c_int), ("count", c_size_t), ("members", POINTER(ring_member))]


class ring_event(Structure):
    _fields_ = [("kind", c_uint), ("type", c_char), ("from_", c_int), ("seq", c_uint64),
                ("channel", c_char_p), ("data", c_void_p), ("size", c_size_t),
                ("view", c_uint64), ("ranks", POINTER(c_int)), ("rank_count", c_size_t)]


class ring_bytes(Structure):
    _fields_ = [("data", POINTER(c_char)), ("size", c_size_t)]


class ring_entry(Structure):
    _fields_ = [("key", ring_bytes), ("value", ring_bytes), ("revision", c_uint64),
                ("lease", c_char_p), ("deleted", c_int)]


class ring_entries(Structure):
    _fields_ = [("revision", c_uint64), ("more", c_int), ("count", c_size_t),
                ("entries", POINTER(ring_entry))]


class ring_step(Structure):
    _fields_ = [("flags", c_uint), ("key", ring_bytes), ("value", ring_bytes),
                ("revision", c_uint64)]


class ring_outcome(Structure):
    _fields_ = [("revision", c_uint64), ("deleted", c_size_t), ("conflict", c_size_t)]


class ring_hold(Structure):
    _fields_ = [("fence", c_uint64), ("lease_ms", c_int), ("safe_until_ms", c_uint64)]


class ring_claim(Structure):
    _fields_ = [("name", ring_bytes), ("note", ring_bytes), ("node", c_char_p),
                ("fence", c_uint64), ("place", c_size_t), ("lost", c_int)]


class ring_claims(Structure):
    _fields_ = [("count", c_size_t), ("claims", POINTER(ring_claim))]


client = c_void_p
entries_out = POINTER(POINTER(ring_entries))

FUNCTIONS = {
    "error_text": (c_char_p,),
    "connect": (c_int, c_char_p, POINTER(client)),
    "close": (None, client),
    "members_get": (c_int, client, c_int, POINTER(POINTER(ring_members))),
    "members_destroy": (None, POINTER(ring_members)),
    "send": (c_int, client, c_int, c_char_p, c_void_p, c_size_t, c_int),
    "post": (c_int, client, c_int, c_char_p, c_void_p, c_size_t, c_int),
    "flush": (c_int, client, c_int, c_void_p),
    "subscribe": (c_int, client, c_char_p, c_uint),
    "receive": (c_int, client, c_int, POINTER(POINTER(ring_event))),
    "fd": (c_int, client),
    "kv_get": (c_int, client, ring_bytes, c_int, entries_out),
    "kv_list": (c_int, client, ring_bytes, ring_bytes, c_int, entries_out),
    "kv_watch": (c_int, client, ring_bytes, c_uint64, c_int, entries_out),
    "entries_destroy": (None, POINTER(ring_entries)),
    "kv_delete": (c_int, client, ring_bytes, c_int),
    "kv_commit": (c_int, client, POINTER(ring_step), c_size_t, c_int, POINTER(ring_outcome)),
    "lock": (c_int, client, ring_bytes, ring_bytes, c_uint, c_int, POINTER(ring_hold)),
    "renew": (c_int, client, ring_bytes, c_int, POINTER(ring_hold)),
    "unlock": (c_int, client, ring_bytes, c_int),
    "claims_get": (c_int, client, c_int, POINTER(POINTER(ring_claims))),
    "claims_destroy": (None, POINTER(ring_claims)),
    "barrier": (c_int, client, ring_bytes, c_uint, c_int),
    "barrier_leave": (c_int, client, ring_bytes, c_int, POINTER(c_int)),
}
