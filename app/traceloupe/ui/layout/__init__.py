"""The frame around every screen: header, status bar, dialogs and shortcuts."""
