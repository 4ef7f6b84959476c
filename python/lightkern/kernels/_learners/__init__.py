"""The transformer, ridge, the SVM, the adaptive learners, and decorrelation."""
