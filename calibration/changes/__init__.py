"""Gates changes to this project itself: how soon is the verdict there, and is the first cause the true one?"""
