# The labels of grammar decoding. Declarations only, so that they inline.

# Each is added to the id of #nonterm_bos in phones.txt, the nonterminal offset.
cdef enum:
    NONTERM_BEGIN = 1
    NONTERM_END = 2
    NONTERM_REENTER = 3
    NONTERM_USER_DEFINED = 4

# An input of HCLG from this one up encodes a nonterminal and its left-context phone.
cdef enum:
    FIRST_NONTERMINAL_LABEL = 10000000


cdef inline long long get_encoding_multiple(int offset) noexcept nogil:
    return (offset // 1000 + 1) * <long long>1000
