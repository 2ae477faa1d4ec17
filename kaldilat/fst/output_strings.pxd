# The output labels that determinization has delayed. Declarations only, so that they inline.
# Nearly every string is empty or one label, and is then that label. A longer one is the complement of its
# node in a Trie.

from libcpp.vector cimport vector

from kaldilat.core.arc cimport EPSILON
from kaldilat.core.containers cimport Trie
from kaldilat.core.entries cimport EMPTY_STRING


cdef inline int to_node(Trie trie, int string) except? -1 nogil:
    if string > 0:
        return trie.find_or_add_child(EMPTY_STRING, string)
    return ~string if string < 0 else EMPTY_STRING


cdef inline int to_string(Trie trie, int node) noexcept nogil:
    return trie.nodes[node].label if trie.nodes[node].length < 2 else ~node


# No string is -1, since node 0 is the empty one.
cdef inline int append_label(Trie trie, int string, int label) except? -1 nogil:
    if string == EPSILON or label == EPSILON:
        return string + label
    return ~trie.find_or_add_child(to_node(trie, string), label)


cdef inline int find_common_prefix(Trie trie, int first, int second) except? -1 nogil:
    if first == second:
        return first
    if first >= 0 and second >= 0:
        return EPSILON
    return to_string(trie, trie.find_common_prefix(to_node(trie, first), to_node(trie, second)))


cdef inline int get_first_label(Trie trie, int string) noexcept nogil:
    cdef int node = ~string
    if string >= 0:
        return string
    while trie.nodes[node].length > 1:
        node = trie.nodes[node].parent
    return trie.nodes[node].label


cdef inline int remove_prefix(Trie trie, int string, int prefix) except? -1 nogil:
    cdef vector[int] labels
    cdef int count, skipped
    if prefix == EPSILON:
        return string
    if prefix == string:
        return EPSILON
    count = trie.append_labels(~string, &labels)
    skipped = trie.nodes[~prefix].length if prefix < 0 else 1
    return to_string(trie, trie.extend_string(EMPTY_STRING, labels.data() + skipped, count - skipped))
