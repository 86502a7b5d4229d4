"""Files and sources in, a frozen plan out."""
