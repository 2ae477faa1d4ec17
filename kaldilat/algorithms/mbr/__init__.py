"""Minimum Bayes risk decoding, sausages and word confidences.

The method is that of Xu, Povey, Mangu and Zhu, "Minimum Bayes risk decoding and system combination based on
a recursion for edit distance" (2011). `decode` is the public part.
"""
