"""Gates changes to this project itself: how soon comes the verdict, and is the first cause the true one?"""
